"""The enrolled people, and the operations on them: enrolment, recognition and feedback."""
