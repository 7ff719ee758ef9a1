# Groups the capabilities of spec.md. Each has one or two domains.
domains: [planning, memory, dialogue, home]

capabilities:
  reminders: [planning]
  tasks: [planning]
  shopping-list: [planning, home]
  facts: [memory]
  notes: [memory]
  clarifying-questions: [dialogue]
  small-talk: [dialogue]
  devices-and-services: [home]
  alerts: [home]
  morning-briefing: [planning, dialogue]
