#!/bin/sh
# Runs one of Zig's tools for CMake. Zig spells Arm's -march=armv8.2-a+X as -mcpu=generic+v8_2a+X.
for argument; do
  shift
  case $argument in
    -march=armv8.2-a*) argument=-mcpu=generic+v8_2a${argument#-march=armv8.2-a} ;;
  esac
  set -- "$@" "$argument"
done
exec @COMMAND@ "$@"
