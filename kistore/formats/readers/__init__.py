"""One module a format. kistore.formats.registry says what each must have."""
