domains: [memory]
capabilities:
  notes: [memory]
