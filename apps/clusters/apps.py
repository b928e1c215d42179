from django.apps import AppConfig
from django.urls import register_converter

from apps.clusters.names import NameConverter


class ClustersConfig(AppConfig):
    name = "apps.clusters"

    def ready(self) -> None:
        register_converter(NameConverter, "name")
