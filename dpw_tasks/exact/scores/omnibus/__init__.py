"""The default test: many scores, each scaled to one sensitivity, whose maximum gets one draw of noise."""
