from django.apps import AppConfig


class StormConfig(AppConfig):
    name = "apps.storm"
