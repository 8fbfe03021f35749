#!/usr/bin/env bash
# Starts TF Serving on the models beside this file that have been exported. Arguments go to it.
# Given a model with no version, the server would wait for it and open no port.
set -euo pipefail
cd "$(dirname "$0")"
config=$(mktemp)
model='^([^#]*base_path: *")/models/([^"]+)(".*)$'
found=
while IFS= read -r line || [[ $line ]]; do
  if [[ $line =~ $model ]]; then
    versions=("${BASH_REMATCH[2]}"/[0-9]*/saved_model.pb)
    [[ -f ${versions[0]} ]] || continue
    line=${BASH_REMATCH[1]}$PWD/${BASH_REMATCH[2]}${BASH_REMATCH[3]}
    found=yes
  fi
  printf '%s\n' "$line"
done <models.config >"$config"
if [[ ! $found ]]; then
  echo "error: $PWD holds no export; train a model first" >&2
  exit 2
fi
exec tensorflow_model_server --port=8500 --rest_api_port=8501 --model_config_file="$config" \
  --enable_batching --batching_parameters_file="$PWD/batching.config" "$@"
