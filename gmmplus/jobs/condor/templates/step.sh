#!/bin/sh
# Plan the next round, or finish, on the access point.
exec {{ here | quote }} -P -m gmmplus.jobs.condor.node "$1" .. >"$1.out" 2>"$1.err"
