"""Settings: keywords, then LONGTASKS_<NAME> in the environment, then longtasks.toml."""

import base64
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from .durations import PositiveSeconds, Seconds
from .errors import ConfigError, InvalidInput, explain, suggest
from .jobs import Every
from .values import Label, Name, origin_of

FILE = Path("longtasks.toml")


def _items(value: object) -> object:
    """A list as it is typed in a variable or a flag: JSON, or separated by commas."""
    if not isinstance(value, str):
        return value
    if value.lstrip()[:1] in ("[", "{"):
        return json.loads(value)
    return [item.strip() for item in value.split(",") if item.strip()]


def _pairs(value: object) -> object:
    items = _items(value)
    if isinstance(items, list) and all("=" in str(item) for item in items):
        return dict(str(item).split("=", 1) for item in items)
    if not isinstance(items, Mapping):  # said here, because Pydantic would repeat the secret
        raise InvalidInput("Give each owner a token, like 'alice=TOKEN,bob=TOKEN'.")
    return items


def _signing_key(secret: SecretStr) -> SecretStr:
    try:
        base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        raise InvalidInput("Not base64. Use 'whsec_' and `openssl rand -base64 32`.") from None
    return secret


Token = Annotated[SecretStr, Field(min_length=1)]
Size = Annotated[ByteSize, Field(gt=0)]
Origins = Annotated[
    list[Annotated[str, AfterValidator(origin_of)]], NoDecode, BeforeValidator(_items)
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LONGTASKS_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    database_url: str = Field(default="sqlite:///longtasks.db", repr=False)
    app: str | None = None
    concurrency: PositiveInt = 32
    processes: PositiveInt = os.cpu_count() or 1
    queues: Annotated[list[Name] | None, NoDecode, BeforeValidator(_items)] = None
    default_interval: Every = "15m"
    run_tasks: bool = True
    run_jobs: bool = True
    lease: PositiveSeconds = 15
    shutdown_grace: Seconds = 8
    retention: Seconds = 7 * 86400
    max_pending: PositiveInt = 10_000
    max_pending_per_owner: PositiveInt = 1000
    max_args_size: Size = ByteSize(2**20)
    max_result_size: Size = ByteSize(16 * 2**20)
    max_file_size: Size = ByteSize(512 * 2**20)
    admin_token: Token | None = None
    api_tokens: Annotated[dict[Label, Token], NoDecode, BeforeValidator(_pairs)] = {}
    cors_origins: Origins = []
    tick_url: str | None = None
    tick_every: PositiveSeconds | None = None
    tick_token: Token | None = None
    webhook_secret: Annotated[Token, AfterValidator(_signing_key)] | None = None
    webhook_origins: Origins = []
    auto_migrate: bool = True
    jobs: dict[str, dict[str, Any]] = {}

    @classmethod
    def settings_customise_sources(cls, *args: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)  # `load` has merged the others into these


def check_names(names: Mapping[str, Any], where: str = "") -> None:
    for name in names.keys() - Settings.model_fields.keys():
        raise ConfigError(
            f"{where}Unknown setting {name!r}. {suggest(name, Settings.model_fields)}"
        )


def load(keywords: Mapping[str, Any]) -> Settings:
    # Merged here: the library would merge tables too, and a replaced token would stay valid.
    values = {**_read_file(), **EnvSettingsSource(Settings)(), **keywords}
    try:
        return Settings(**values)
    except ValidationError as error:
        raise ConfigError(f"Bad setting. {explain(error.errors())}") from None


def _read_file() -> dict[str, Any]:
    try:
        values = tomllib.loads(FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise ConfigError(f"{FILE} is not UTF-8. Save it again with that encoding.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise ConfigError(f"{FILE} cannot be read as TOML: {error}.") from None
    check_names(values, f"{FILE}: ")
    return values
