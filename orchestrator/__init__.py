"""The engine: definitions, the job store, dispatch, the reconciler and the managers."""
