"""`to_static` and what stands behind it: dispatch on guards, the fallback, and graph breaks."""
