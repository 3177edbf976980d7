"""The `neuro-perception` command, one module a sub-command."""
