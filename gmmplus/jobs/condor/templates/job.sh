#!/bin/sh
# Run one job on an execute machine. HTCondor holds a job that lacks an output, so make both first.
export {{ checkpoints }}="$PWD/$1/checkpoints"
export PIP_DISABLE_PIP_VERSION_CHECK=1 # bilby runs pip, which would try the network
mkdir -p "$1/checkpoints"
: >"$1/outputs.zip"
{% for key, value in cluster.environment.items() %}
export {{ key }}={{ value | quote }}
{% endfor %}
exec {{ there | quote }} -P -m gmmplus.jobs.condor.node run "$1"
