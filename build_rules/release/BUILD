exports_files(["exports.map"])
