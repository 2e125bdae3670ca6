"""What an agent is refused. After each refusal the server goes on."""

import json
import subprocess

from mcp import MCPError
from project import ENVIRONMENT, HERE, ROOTWARD, Project, encoded


class Limits(Project):
    async def test_a_wrong_call_is_told_why(self):
        async with self.agent() as agent:
            for tool in ("get_bug", "stack", "minimize", "verify_patch"):
                await agent.is_refused("no bug or crash has an id", tool, id="b-00000000")
            await agent.is_refused("no target named other", "list_bugs", target="other")
            await agent.is_refused("missing field `id`", "stack")
            await agent.is_refused("not base64", "triage", base64=["?"])
            await agent.is_refused("1 to 100 inputs", "triage", base64=[""] * 101)
            await agent.is_refused("no such step", "stack", id=self.bug, at="step:99")
            await agent.is_refused("no variable `none`", "evaluate", id=self.bug, expression="none")
            with self.assertRaisesRegex(MCPError, "no tool named shell"):
                await agent.ask("shell")

            await agent.is_refused("build it first", "verify_patch", build="unbuilt")
            (self.folder / "tally").unlink()
            await agent.is_refused("build it first", "verify_patch")
            # The store has a copy of the build that crashed.
            self.assertEqual((await agent.ask("stack", id=self.bug))["total"], 16)

    def test_a_malformed_message_is_answered(self):
        def request(id, method, params):
            return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([ROOTWARD, "mcp"], cwd=self.folder, env=ENVIRONMENT, **pipes) as server:

            def send(line):
                server.stdin.write(line + b"\n")
                server.stdin.flush()
                return json.loads(server.stdout.readline())

            self.assertEqual(send(b"hello")["error"]["code"], -32700)
            self.assertIn("error", send(request(0, "tools/call", {"name": "list_bugs"})))
            client = {"name": "test", "version": "1"}
            opening = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            self.assertIn("result", send(request(1, "initialize", opening)))
            for line, id, code in [
                (b'{"jsonrpc": ', None, -32700),
                (b"\xff\x00", None, -32700),
                (b"[" * 100_000, None, -32700),
                (b"[]", None, -32600),
                (b"x" * (17 << 20), None, -32600),
                (b'{"id": 2}', 2, -32600),
                (request(3, "no/such", {}), 3, -32601),
                (request(4, "tools/call", {"name": 7}), 4, -32602),
            ]:
                reply = send(line)
                self.assertEqual((reply["id"], reply["error"]["code"]), (id, code), reply)
            listed = send(request(5, "tools/call", {"name": "list_bugs"}))
            self.assertEqual(listed["result"]["structuredContent"]["total"], 1)
        self.assertEqual(server.returncode, 0)

    async def test_only_rebuilds_run_and_only_in_the_sandbox(self):
        private, mark = self.outside / "private", self.outside / "mark"
        private.write_text("cA")
        (self.folder / "link").symlink_to(private)
        (self.folder / "script").write_text(f"#!/bin/sh\ntouch {mark}\n")
        (self.folder / "script").chmod(0o755)
        self.compile("other", HERE / "no_landlock.c")
        self.build("../far")
        async with self.agent() as agent:
            await agent.is_refused("outside the folders", "verify_patch", build="../far")
            await agent.is_refused("it is a script", "verify_patch", build="script")
            await agent.is_refused("not taken as a rebuild", "verify_patch", build="other")
            for path in ("../private", "link", ".rootward"):
                await agent.is_refused("outside the folders", "triage", paths=[path])
            for option in ("no_sandbox", "allow_write", "env", "args"):
                await agent.is_refused("unknown field", "verify_patch", **{option: True})

            # This patch cures the bug only if it gets at one of the two files.
            self.build("nosy", f'if (!!fopen("{mark}", "w") | !!fopen("{private}", "r")) return 0;')
            [bug] = (await agent.ask("verify_patch", build="nosy"))["bugs"]
            self.assertEqual((bug["inputs_run"], bug["inputs_passed"], bug["state"]), (1, 0, "open"))

        async with self.agent(str(self.folder / "other")) as agent:
            await agent.is_refused("no sandbox", "verify_patch", build="nosy")
            await agent.is_refused("no sandbox", "stack", id=self.bug)

        self.rootward("target", "update", "tally", "--no-sandbox")
        async with self.agent() as agent:
            await agent.is_refused("--no-sandbox", "verify_patch", build="nosy")
            await agent.is_refused("--no-sandbox", "triage", base64=encoded(b"cB"))
            for tool in ("minimize", "stack"):
                await agent.is_refused("--no-sandbox", tool, id=self.bug)
        self.assertFalse(mark.exists())
        subprocess.run(["./nosy", "crash"], cwd=self.folder, check=True)
        self.assertTrue(mark.exists())
