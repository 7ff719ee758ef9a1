domains: [planning, conversation]
capabilities:
  reminders: [planning]
  questions: [planning, conversation]
  timers-and-to-dos: [planning]
  small-talk: [conversation]
