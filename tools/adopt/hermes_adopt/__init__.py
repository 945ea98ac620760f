"""hermes adopt. `admin` has the nodes make keys, and `server` puts them into service; docs/adopt.md is the manual."""
