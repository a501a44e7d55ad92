"""The tracker YAML files, which hold the default of every setting."""
