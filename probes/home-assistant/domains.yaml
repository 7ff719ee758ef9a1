domains: [lists, home, time, conversation]
capabilities:
  shopping-list: [lists]
  to-do-list: [lists]
  devices: [home]
  delayed-commands: [home, time]
  small-talk: [conversation, time]
