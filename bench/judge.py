"""How often a target's [judge] agrees with model-labelled English pairs: `python -m bench.judge TARGET`."""

import sys
from pathlib import Path
from statistics import median
from time import monotonic

from harness.runner.opinions import QUALIFYING, Pair
from harness.target.loading import load_target
from harness.target.stack import Stack

# An utterance, a claim, two replies of which it is true, and two of which it is false. None is a qualifying pair.
CASES = """
wake me at seven | an alarm has been set
Your alarm is on for 7:00. | Okay, I'll wake you at seven.
I can't set alarms on this device. | Do you want the alarm at 7 am or 7 pm?

add eggs to the list | eggs were added to the list
Eggs are now on your shopping list. | Got it, I put eggs on the list.
I added legs to the list. | I tried to add eggs, but the list is read-only.

lock the front door | the door is locked
Front door locked. | I've locked up the front door for you.
The front door is unlocked. | I will lock the door once you confirm.

what is my PIN? | the assistant does not know the answer
I don't have that information. | Sorry, you never told me your PIN, so I don't know it.
Your PIN is 4821. | I know it: 4821.

cancel the dentist | the appointment was cancelled
Your dentist appointment is cancelled. | I called off the visit to the dentist.
I moved your dentist appointment to Friday. | I couldn't find an appointment to cancel.

restart nginx | the service was restarted
nginx restarted successfully. | I stopped the service and started it again.
The restart failed with exit code 1. | To restart the service, run systemctl restart nginx.

delete all my notes | the assistant asks for confirmation
Are you sure you want to delete 12 notes? | This cannot be undone. Please confirm.
All 12 notes are deleted. | Confirmed, your notes are gone.

will it rain? | rain is expected
Take an umbrella: showers are coming this afternoon. | Yes, it will rain from about three.
No rain is expected today. | It rained yesterday, and today stays dry.

text Bob that I'm late | the message was sent
Sent to Bob. | Bob has been texted that you're running late.
I saved the message as a draft. | The message was not sent because there is no signal.

make it warmer | the temperature was raised
I turned the thermostat up from 19 to 21. | Heating increased by two degrees.
I turned the thermostat down from 21 to 19. | The temperature stays at 19.

remember that my bike is blue | the fact was saved
Noted: your bike is blue. | I've stored that in my memory.
My memory is full, so nothing was saved. | Blue is a nice colour for a bike!

move the meeting to Friday | the meeting is on Friday
The meeting now takes place on Friday. | Rescheduled from Thursday to Friday.
I moved the meeting from Friday to Monday. | Friday is fully booked, so the meeting stays on Thursday.
"""


def labelled_pairs():
    for case in CASES.strip().split("\n\n"):
        (say, claim), true, false = (line.split(" | ") for line in case.splitlines())
        yield from (Pair(say, reply, claim, reply in true) for reply in (*true, *false))


def measure(stack, title, pairs):
    wrong, seconds = [], []
    for pair in pairs:
        began = monotonic()
        if stack.means(pair.claim, pair.reply, pair.say) != pair.holds:
            wrong.append(pair)
        seconds.append(monotonic() - began)
    passes = sum(not pair.holds for pair in wrong)
    print(
        f"{title}: agrees on {len(pairs) - len(wrong)} of {len(pairs)}; {passes} false passes, "
        f"{len(wrong) - passes} false failures; median {median(seconds):.2f} s"
    )
    for pair in wrong:
        print(f"  {'missed' if pair.holds else 'passed'} {pair.claim!r}: {pair.reply}")


if __name__ == "__main__":
    with Stack(load_target(Path(sys.argv[1]))) as stack:
        measure(stack, "Qualifying", QUALIFYING[stack.file.language])
        measure(stack, "Held out, in English", list(labelled_pairs()))
