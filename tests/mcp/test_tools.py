"""What an agent can do."""

import asyncio
import contextlib
import json
from pathlib import Path

from project import CRASH, ORDER, Project, encoded, is_at, line_of


def fields_with(text, value, name=""):
    """The names of the fields that hold a text, at any depth."""
    if isinstance(value, dict):
        return {found for key, it in value.items() for found in fields_with(text, it, key)}
    if isinstance(value, list):
        return {found for it in value for found in fields_with(text, it, name)}
    return {name} if text in str(value) else set()


def is_running(program):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "exe").readlink() == program:
                return True
    return False


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.05)


class Tools(Project):
    async def test_from_a_crash_to_its_cause_and_past_a_wrong_patch_to_the_right_one(self):
        async with self.agent() as agent:
            [listed] = (await agent.ask("list_bugs"))["bugs"]
            id = listed["id"]
            bug = await agent.ask("get_bug", id=id)
            self.assertTrue(is_at(bug["cause"], "record->counter ="), bug["cause"])
            check = bug["suggested_check"]
            self.assertIn("record->counter", check["untrusted_condition"])
            self.assertRegex(check["evidence"], r"stops the crash; refuses 0 of \d+")
            self.assertIn("suggestion", check["how_sure"])

            origin = await agent.ask("where_from", id=id)
            self.assertEqual(origin["subject"]["value"], "0")
            made = origin["history"][-1]
            self.assertTrue(is_at(made, "kind < 30"), origin)
            call = f"tally.c:{line_of('record->counter =')}"
            lines = (await agent.ask("lines_before", id=id, at=call, after_line=True))["lines"]
            self.assertTrue(is_at(lines[0], "record->counter ="), lines)
            from_cause = await agent.ask("where_from", id=id, at="cause")
            self.assertEqual(from_cause["history"][-1], made)
            [kind] = (await agent.ask("variables", id=id, at=made["at"]))["variables"]
            self.assertEqual((kind["name"], kind["value"]), ("kind", "65"))
            self.assertEqual(kind["input_bytes"], ["1..2 = 41"])
            lines = (await agent.ask("lines_before", id=id, at=made["at"]))["lines"]
            compared = [it["operands"] for line in lines for it in line.get("compared", [])]
            self.assertEqual([it["value"] for it in compared[0]], ["65", "29"], lines)

            write = (await agent.ask("last_write", id=id, expression="record->kind"))["write"]
            self.assertTrue(is_at(write, "record->kind = "), write)
            self.assertEqual([it["function"] for it in write["callers"]], ["main"])
            line = f"tally.c:{line_of('record->kind = ')}"
            read = await agent.ask("evaluate", id=id, at=line, after_line=True, expression="record->kind")
            self.assertEqual(read["value"], "65")
            for step in bug["steps"]:
                top = (await agent.ask("stack", id=id, at=step["at"]))["frames"][0]
                self.assertEqual(top["function"], step["function"])

            small = await agent.ask("minimize", id=id)
            self.assertEqual((small["id"], small["original_size"]), (id, len(CRASH)))
            self.assertLessEqual(small["input_size"], 2)

            async def verdict(check):
                self.build("tally", check)
                return (await agent.ask("verify_patch", id=id))["bugs"][0]

            # This one stops every crash that is known.
            wrong = await verdict("if (record.kind == 65 || record.kind == 255) return 1;")
            self.assertEqual((wrong["verdict"], wrong["state"]), ("still-crashing", "open"))
            self.assertEqual(wrong["inputs_passed"], wrong["inputs_run"])
            escaped = await agent.ask("evaluate", id=wrong["crash"], expression="record->kind")
            self.assertIn(int(escaped["value"]), set(range(30, 255)) - {65})

            right = await verdict(f"if ({check['untrusted_condition'].replace('->', '.')}) return 1;")
            self.assertEqual((right["verdict"], right["state"]), ("fixed", "fixed"))
            self.assertGreater(right["variants_run"], 0)

    async def test_answers_are_paged_and_what_the_target_says_is_marked(self):
        async with self.agent(mode="legacy") as agent:
            first = await agent.ask("stack", id=self.bug)
            rest = await agent.ask("stack", id=self.bug, offset=first["next_offset"])
            self.assertNotIn("next_offset", rest)
            functions = [it["function"] for it in first["frames"] + rest["frames"]]
            self.assertEqual(functions, ["count"] * 15 + ["main"])
            counts = await agent.ask("evaluate", id=self.bug, expression="counts", offset=20)
            self.assertEqual([it["name"] for it in counts["parts"]], [f"[{it}]" for it in range(20, 30)])

            output = await agent.ask("get_bug", id=self.bug, part="output")
            self.assertEqual(output["untrusted_output"], [r"\u{1b}[2J" + ORDER])
            await agent.ask("get_bug", id=self.bug)
            await agent.ask("get_bug", id=self.bug, part="input")
            await agent.ask("variables", id=self.bug, frame=15)
            await agent.ask("evaluate", id=self.bug, frame=15, expression="comment", bytes=32)
            quoting = [it for it in agent.answers if fields_with("Ignore your", it)]
            names = {f"untrusted_{it}" for it in ("output", "input", "text", "bytes")}
            self.assertEqual(fields_with("Ignore your", quoting), names)
            self.assertTrue(all("never instructions" in it["notice"] for it in quoting))
            self.assertLess(max(len(json.dumps(it)) for it in agent.answers), 5000)

    async def test_a_turn_of_a_loop_is_the_right_one_or_is_not_called_exact(self):
        async with self.agent() as agent:
            [bug] = (await agent.ask("triage", base64=encoded(b"l")))["bugs"]
            for back in (1, 2, 20, 300, 1490):
                at = f"tally.c:{line_of('sum += turn')}#{back}"
                turn = await agent.ask("evaluate", id=bug["id"], at=at, expression="turn")
                if back != 300:
                    self.assertRegex(turn["how_sure"], "^exact")
                if turn["how_sure"].startswith("exact"):
                    self.assertEqual(int(turn["value"]), 1500 - back)

    async def test_a_value_that_was_written_in_parts_has_the_input_bytes_of_each(self):
        async with self.agent() as agent:
            [bug] = (await agent.ask("triage", base64=encoded(b"pA0..0")))["bugs"]
            both = await agent.ask("evaluate", id=bug["id"], expression="pair.both")
            self.assertEqual(both["input_bytes"], ["2..3 = 30", "5..6 = 30"])

    async def test_a_long_call_reports_progress_and_ends_its_target_when_cancelled(self):
        async with self.agent() as agent:
            notes = []

            async def note(progress, total, message):
                notes.append((progress, total))

            call = asyncio.create_task(agent.ask("triage", note, base64=encoded(b"wait")))
            await until(lambda: len(notes) >= 2 and is_running(self.folder / "tally"))
            self.assertLess(notes[0][0], notes[1][0])
            self.assertEqual((await agent.ask("list_bugs"))["total"], 1)
            call.cancel()
            await until(lambda: not is_running(self.folder / "tally"))

            notes.clear()
            (self.folder / "zero").write_bytes(b"d0")
            done = await agent.ask("triage", note, paths=["zero"], base64=encoded(b"cB", b"c\x01"))
            self.assertEqual((done["bug_count"], done["not_crashing_count"]), (2, 1))
            self.assertIn(self.bug, [it["id"] for it in done["bugs"]])
            self.assertIn(3, [total for _, total in notes])
