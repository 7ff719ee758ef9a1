"""Write a target, ./probes.toml, and a first probe file in ./probes/.

Give --url for an assistant with an HTTP chat, or --from to copy a shipped
target with its probes. With neither, it asks you a few questions.
Nothing is overwritten, and nothing is sent.

examples:
  probes init --url http://127.0.0.1:8080/api/chat --reply body.answer
  probes init --from home-assistant
"""

import argparse

# Each answer's placeholder, meaning and default. The first five are asked for on a terminal.
ANSWERS = {
    "url": ("URL", "the chat's whole address, such as http://127.0.0.1:8080/api/chat", ""),
    "text_key": ("KEY", "the request's key for what is said; in JSON, a.b means b inside a", "text"),
    "reply": (
        "EXPRESSION",
        "where the response holds the reply; `probes doctor` suggests it if this is wrong",
        "body.reply",
    ),
    "token_env": ("NAME", "the environment variable that holds a bearer token, if one is needed", ""),
    "reset": ("PHRASE", "the reset phrase, which cancels a question that the assistant has asked", "отмена"),
    "say": ("TEXT", "what the first probe says", "привет"),
    "expect": ("TEXT", "what the first probe's reply must contain (default: any text)", ""),
    "container": ("NAME", "connect from inside this Docker container", ""),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = "ag-ui, home-assistant, homesrv, llama-server, openai, ovos or sandbox"
    parser.add_argument(
        "--from", dest="shipped", metavar="NAME", help=f"copy this shipped target and its probes: {names}"
    )
    for name, (placeholder, meaning, default) in ANSWERS.items():
        text = f"{meaning} (default: {default})" if default else meaning
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=placeholder, help=text)
    parser.add_argument("--form", action="store_true", default=None, help="send a form in place of JSON")
