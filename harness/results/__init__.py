"""From journals to each probe's result, its history, and what moved."""
