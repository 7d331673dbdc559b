# Tiercel is built through ./dev; see docs/building.md.
