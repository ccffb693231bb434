"""Tasks and a job run while processes and the database fail, and a judge reads the journal."""
