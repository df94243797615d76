#!/usr/bin/env bash
# Shows the newest 500 pending drafts of a kind, oldest first, and approves or rejects the revision
# that it showed. Needs jq, and a reviewer's token in DRAFTGATE_TOKEN.
set -euo pipefail
[ $# -eq 1 ] || { echo "usage: reviewer.sh KIND" >&2; exit 1; }

api() {
  curl -sS -H "Authorization: Bearer $DRAFTGATE_TOKEN" "${DRAFTGATE_URL:-http://127.0.0.1:8470}$1" "${@:2}"
}

drafts=$(api "/v1/drafts?status=pending&kind=$1&limit=500" --fail | jq -c '.items | reverse[] | select(.body)')
[ -n "$drafts" ] || exit 0

while read -r draft <&3; do
  # As JSON, so that an escape sequence in a draft cannot redraw the terminal.
  jq '{entity, revision, to, subject, body, context}' <<<"$draft"
  printf 'approve, reject or skip? '
  read -r verb || break
  [[ $verb == approve || $verb == reject ]] || continue
  # The answer is the draft, a refusal, or after five seconds only the id of the stored command.
  api "/v1/drafts/$(jq -r .id <<<"$draft")/$verb" --json "$(jq '{revision}' <<<"$draft")" |
    jq -r 'if .code then "refused: \(.code)" else .status // "not yet decided: /v1/commands/\(.id)" end'
done 3<<<"$drafts"
