"""The built-in tasks."""

from keysieve.api import Task, hookimpl
from keysieve_plugins.tasks.localization import Localization
from keysieve_plugins.tasks.matching import Matching
from keysieve_plugins.tasks.pose import RelativePose
from keysieve_plugins.tasks.reconstruction import Reconstruction
from keysieve_plugins.tasks.retrieval import Retrieval


@hookimpl
def keysieve_tasks() -> list[type[Task]]:
    return [Matching, Retrieval, RelativePose, Localization, Reconstruction]
