#!/bin/sh
# Runs one of Zig's tools for CMake. Zig spells Arm's -march=armv8.2-a+X as -mcpu=generic+v8_2a+X.
# It precompiles a header only if it is told neither -c nor -emit-pch.
# It links its own libraries statically unasked, and takes -static to cancel -shared.
case " $* " in *" c++-header "*) header=yes ;; *) header= ;; esac
for argument; do
  shift
  case $argument in
    -c) [ -z "$header" ] || continue ;;
    -static) continue ;;
    -emit-pch) argument=-fpch-instantiate-templates ;;
    -march=armv8.2-a+fp16) argument=-mcpu=generic+v8_2a+fullfp16 ;;
    -march=armv8.2-a*) argument=-mcpu=generic+v8_2a${argument#-march=armv8.2-a} ;;
  esac
  set -- "$@" "$argument"
done
exec @COMMAND@ "$@"
