"""The service's log: one line of fields for each record, on standard error."""

import logging

import structlog


def start_logging(log_format: str) -> None:
    renderer = structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"], bool_as_flag=False)
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper("iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                lambda _, __, fields: {name: value for name, value in fields.items() if not name.startswith("_ray")},
                structlog.processors.format_exc_info,
            ],
            processor=structlog.processors.JSONRenderer() if log_format == "json" else renderer,
        )
    )
    # Below warnings, libraries log the addresses that they are asked for, and those may hold a secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("seesay").setLevel(logging.INFO)
