"""A LangGraph workflow that stops before a refund, and goes on with what the reviewer approved.

Needs a source's token in DRAFTGATE_TOKEN. `plan` stands for your model's tool call.
"""

import os
import sys
import uuid
from typing import Any, TypedDict

import requests
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from requests.adapters import HTTPAdapter, Retry

URL = os.environ.get("DRAFTGATE_URL", "http://127.0.0.1:8470")
SOURCE = os.environ.get("DRAFTGATE_SOURCE", "demo")
Json = dict[str, Any]

# Both requests are safe to repeat, so a restart of Draftgate only delays them.
draftgate = requests.Session()
retries = Retry(total=12, backoff_factor=0.5, status_forcelist=[429, 502, 503, 504], allowed_methods=None)
draftgate.mount(URL, HTTPAdapter(max_retries=retries))


class State(TypedDict, total=False):
    order: str
    refund: Json
    receipt: str
    decision: Json
    outcome: str


def plan(state: State) -> State:
    return {"refund": {"order": state["order"], "cents": 12000}}


def propose(state: State, config: RunnableConfig) -> State:
    # With the thread in the entity, a retry of this node joins its own draft, and another thread does not.
    entity = f"{state['order']}#{config['configurable']['thread_id']}"
    proposal = {"entity": entity, "kind": "refund", "version": 1, "arguments": state["refund"]}
    response = draftgate.post(f"{URL}/v1/intake/{SOURCE}", json=proposal, timeout=40)
    return {"receipt": read(response)["receipt"]}


def review(state: State) -> State:
    # LangGraph runs a node again from its start when it resumes, so this one does nothing else.
    return {"decision": interrupt(state["receipt"])}


def act(state: State) -> State:
    decision = state["decision"]
    if decision["content"] is None:
        return {"outcome": f"No refund: {decision['reason'] or decision['status']}"}
    # These are the reviewer's arguments, which may not be the ones in state["refund"].
    refund = decision["content"]["arguments"]
    return {"outcome": f"Refunded {refund['cents']} cents for {refund['order']}"}


def read(response: requests.Response) -> Json:
    if not response.ok:
        raise RuntimeError(f"Draftgate answered {response.status_code}: {response.text}")
    answer: Json = response.json()
    return answer


def wait_for_decision(receipt: str) -> Json:
    while True:
        response = draftgate.get(f"{URL}/v1/receipts/{receipt}/decision?wait=30s", timeout=40)
        if response.status_code == 404 and response.json()["code"] == "not_projected":
            continue
        if (decision := read(response))["status"] != "pending":
            return decision


def main(order: str) -> None:
    draftgate.headers["Authorization"] = f"Bearer {os.environ['DRAFTGATE_TOKEN']}"
    builder = StateGraph(State).add_sequence([plan, propose, review, act])
    # With a checkpointer that lasts, another process can wait and resume, even days later.
    graph = builder.add_edge(START, "plan").add_edge("act", END).compile(checkpointer=InMemorySaver())
    thread: RunnableConfig = {"configurable": {"thread_id": uuid.uuid4().hex}}

    [stop] = graph.invoke({"order": order}, thread)["__interrupt__"]
    print(f"Stopped before {graph.get_state(thread).next[0]}; decide in {URL}", flush=True)
    print(graph.invoke(Command(resume=wait_for_decision(stop.value)), thread)["outcome"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: refund.py ORDER")
    main(sys.argv[1])
