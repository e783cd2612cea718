"""Who answers the questions. Each kind of teacher declares what it `needs` to see."""

from labeling.teachers.function import FunctionTeacher
from labeling.teachers.person import HUMAN, Person
from labeling.teachers.scripted import SCRIPTED, ScriptedTeacher
from rayward_core.user_code import find_plug_in

Teacher = Person | ScriptedTeacher | FunctionTeacher


def find_teacher(name: str) -> Teacher:
    found = find_plug_in("teacher", name, {HUMAN: Person(), **SCRIPTED})
    return found if isinstance(found, Person | ScriptedTeacher) else FunctionTeacher(found)  # type: ignore[arg-type]
