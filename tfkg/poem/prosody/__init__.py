"""The formal rules of verse: scripts, tones, rhyme groups, form templates and the checker."""
