import pytest

from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def frames(tmp_path_factory, notes):
    def read(builder, **choices):
        path = builder.write(tmp_path_factory.mktemp("bag"))
        recording = open_recording(path, Choices(**choices), notes)
        names, found = zip(*recording.frames, strict=True)
        assert list(names) == recording.names == sorted(names)
        return found

    return read
