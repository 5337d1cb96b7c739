from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FlagAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PLACE_FLAG: _ClassVar[FlagAction]
    DIG: _ClassVar[FlagAction]

class MineSignal(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONTINUE: _ClassVar[MineSignal]
    WIN: _ClassVar[MineSignal]
    LOSE: _ClassVar[MineSignal]
PLACE_FLAG: FlagAction
DIG: FlagAction
CONTINUE: MineSignal
WIN: MineSignal
LOSE: MineSignal

class MineState(_message.Message):
    __slots__ = ("sessionID", "episodeID", "width", "height", "flagsLeft", "row")
    SESSIONID_FIELD_NUMBER: _ClassVar[int]
    EPISODEID_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    FLAGSLEFT_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    sessionID: str
    episodeID: str
    width: int
    height: int
    flagsLeft: int
    row: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sessionID: _Optional[str] = ..., episodeID: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., flagsLeft: _Optional[int] = ..., row: _Optional[_Iterable[str]] = ...) -> None: ...

class MineAction(_message.Message):
    __slots__ = ("x", "y", "action")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    action: FlagAction
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., action: _Optional[_Union[FlagAction, str]] = ...) -> None: ...

class MineResult(_message.Message):
    __slots__ = ("x", "y", "action", "signal")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    action: FlagAction
    signal: MineSignal
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., action: _Optional[_Union[FlagAction, str]] = ..., signal: _Optional[_Union[MineSignal, str]] = ...) -> None: ...
