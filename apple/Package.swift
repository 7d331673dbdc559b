// swift-tools-version:5.5
// make_xcframework.sh puts this beside the framework. `import Tiercel` then gives the C API.
import PackageDescription

let package = Package(
  name: "Tiercel",
  platforms: [.iOS(.v15), .macOS("13.0")],
  products: [.library(name: "Tiercel", targets: ["Tiercel"])],
  targets: [.binaryTarget(name: "Tiercel", path: "Tiercel.xcframework")]
)
