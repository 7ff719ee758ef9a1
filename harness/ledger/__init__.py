"""The capability ledger: what a spec promises, joined to what journals saw."""
