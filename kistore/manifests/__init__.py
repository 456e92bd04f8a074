"""What an object is: canonical bytes, digests, schemas and labels. No I/O."""
