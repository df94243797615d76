#!/usr/bin/env bash
# Proposes one draft over HTTP, and prints its receipt and outcome. Needs jq, and the source's token
# in DRAFTGATE_TOKEN.
set -euo pipefail
[ $# -eq 5 ] || { echo "usage: producer.sh SOURCE ENTITY KIND VERSION BODY" >&2; exit 1; }

# Sending the same bytes again is safe, so curl may retry.
api() {
  curl -sS --fail-with-body --retry 3 -H "Authorization: Bearer $DRAFTGATE_TOKEN" \
    "${DRAFTGATE_URL:-http://127.0.0.1:8470}$1" "${@:2}"
}

proposal=$(jq -cn --arg entity "$2" --arg kind "$3" --arg version "$4" --arg body "$5" \
  '{$entity, $kind, $version, $body}')
accepted=$(api "/v1/intake/$1" --json "$proposal") || { echo "$accepted" >&2; exit 1; }
api "/v1/receipts/$(jq -r .receipt <<<"$accepted")?wait=5s" | jq -c --argjson accepted "$accepted" '$accepted + .'
