"""From a TOML file to sweeps."""
