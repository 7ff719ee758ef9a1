"""Faults that the sandbox can be told to have, to show that probes catch them."""

DEFECTS = {
    "no-write": "says that it saved a row, and saves nothing",
    "double-write": "saves each new row twice",
    "wrong-store": "saves a note as a fact, and everything else as a note",
    "write-before-confirm": "deletes first and asks afterwards",
    "late-twin": "saves each new row once more, just after its reply",
    "late-write": "saves a question as a note, just after answering it",
    "wrong-day": "names the right day and stores the next one",
    "fires-early": "pushes a reminder after a tenth of its time",
    "never-fires": "pushes no reminder",
    "fires-deleted": "pushes a reminder that was deleted",
    "stale-recall": "recalls only rows that were there when it started",
    "ignore-cancel": "says that it cancelled its question, and keeps it parked",
    "flaky": "fails to answer every second question",
    "no-praxis": "routes no utterance to Praxis",
    "no-recall": "never names the recall destination",
    "english-tools": "knows tools only by their English names",
    "russian-argv": "passes the spoken Russian noun to a tool in place of the entity's id",
}
