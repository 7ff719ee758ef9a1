# Written by probe-harness, which may replace this file.
# Edit the spec, the domains or the verdicts instead.
totals:
  pass: 1
  fail: 1
  blocked: 0
  simulated: 0
  untested: 0
domains:
  memory:
    pass: 1
    fail: 1
    blocked: 0
    simulated: 0
    untested: 0
claimed_live_unproven:
- notes
capabilities:
- id: notes
  title: Notes
  state: live
  domains:
  - memory
  criteria:
  - id: note-save
    text: A note is saved.
    verdict: pass
    evidence: live
    probes:
    - note
    target: old
    journal: night-20270102-133109-753397.jsonl
    date: '2027-01-02T13:31:09.753000+00:00'
    build:
      build: sandbox+wrong-day
      model: rules
  - id: remind-day
    text: A reminder keeps its day.
    verdict: fail
    reason: check-failed
    evidence: live
    detail: 'day failed: stores.reminders'
    probes:
    - day
    target: old
    journal: night-20270102-133109-753397.jsonl
    date: '2027-01-02T13:31:09.753000+00:00'
    build:
      build: sandbox+wrong-day
      model: rules
