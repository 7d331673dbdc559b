#!/bin/sh
# Builds install/Tiercel, a Swift package that holds Tiercel.xcframework, from the source package.
# It needs a Mac with Xcode and CMake. Given .tier files, it keeps only their kernels.
#   apple/make_xcframework.sh [MODEL.tier...]
set -eu

models=
for model; do
  case $model in /*) ;; *) model=$PWD/$model ;; esac
  models=${models:+$models;}$model
done

cd "$(dirname "$0")/.."
if [ ! -f CMakePresets.json ]; then
  echo "Run the copy of this script that is in the package of ./dev source." >&2
  exit 2
fi
if ! command -v xcodebuild >/dev/null; then
  echo "xcodebuild was not found. This needs a Mac with Xcode." >&2
  exit 2
fi

# Xcode merges the headers of all frameworks, so the module map gets a folder of its own.
headers=build/apple-headers
rm -rf "$headers"
mkdir -p "$headers"
cp -R lite/include/tiercel "$headers"
cp apple/module.modulemap "$headers/tiercel"

set --
for preset in ios ios-simulator macos; do
  cmake --preset "$preset" "-DTIERCEL_MODELS=$models"
  cmake --build "build/$preset" --target tiercel_lite_static --parallel "$(getconf _NPROCESSORS_ONLN)"
  set -- "$@" -library "build/$preset/libtiercel_lite.a" -headers "$headers"
done

package=install/Tiercel
rm -rf "$package"
mkdir -p "$package"
xcodebuild -create-xcframework "$@" -output "$package/Tiercel.xcframework"
cp apple/Package.swift THIRD_PARTY_NOTICES.txt "$package"
echo "wrote $PWD/$package"
