"""Pictures and times in, events and captions out."""

import os

# These libraries report to their makers by default, and read the switch as they load. Every process of Seesay's
# imports this package first.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "RAY_USAGE_STATS_ENABLED": "0"}
