"""Rolling maintenance: `jobs` is what operators do, and `progress` what follows by itself."""
