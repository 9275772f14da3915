"""Classroom mode: students follow the teacher's page and vote in polls. Independent of Panel."""
