"""The checks of `diagnose`. Each repairs what it finds, so that later ones report no echo of it."""
