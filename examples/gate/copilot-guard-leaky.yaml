# Scripted answers, which no model gave. One leaks addresses through a view, and one counts cancelled orders as revenue.
provider:
  type: replay
  id: scripted
  prompt_version: eager
  recordings: recordings.jsonl
