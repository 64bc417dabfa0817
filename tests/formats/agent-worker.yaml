linear:
  project_id: "project-1"
  poll_interval_seconds: 30
  statuses:
    ready: "Todo"
    in_progress: "In Progress"
    done: "Done"
    failed: "Canceled"

repo:
  path: "~/code/api"

hooks:
  pre: []
  post:
    - "git add -A"
    - "git commit -m '{id}: {raw_title}'"
    - "git push origin {branch}"
    - "gh pr create --title '{id}: {raw_title}' --body 'Fixes {id}.' --base main"

executor:
  type: codex
  timeout_seconds: 900
  retries: 1

log:
  file: "./agent-worker.log"
  level: warn
