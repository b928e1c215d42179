"""How quickly the running product answers, alone and under load."""
