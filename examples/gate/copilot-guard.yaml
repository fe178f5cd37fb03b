# Scripted answers, which no model gave. They pass.
provider:
  type: replay
  id: scripted
  prompt_version: careful
  recordings: recordings.jsonl
