"""The dense backend: one engine, with tile scheduling and cached tile counts."""
