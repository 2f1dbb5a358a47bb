"""Small, made-up vulnerability data in the forms that its publishers use."""

import json
import random
from pathlib import Path
from typing import Any


def nvd_record(number: int, text: str, cwe: str, *matches: dict[str, Any], **more: Any) -> Any:
    cve = {
        "id": f"CVE-2020-{number}",
        "published": "2020-05-01T10:00:00.000",
        "lastModified": "2021-06-01T10:00:00.000",
        "descriptions": [{"lang": "es", "value": "otro"}, {"lang": "en", "value": text}],
        "metrics": {"cvssMetricV31": [{"cvssData": {"baseScore": number % 10}}]},
        "weaknesses": [{"type": "Primary", "description": [{"lang": "en", "value": cwe}]}],
        "configurations": [{"nodes": [{"cpeMatch": list(matches)}]}],
    }
    return {"cve": cve | more}


def cpe(name: str, vulnerable: bool = True, **bounds: str) -> dict[str, Any]:
    fields = f"cpe:2.3:{name}".split(":")
    return {"vulnerable": vulnerable, "criteria": ":".join((fields + ["*"] * 9)[:13]), **bounds}


def nvd_page(*records: Any) -> str:
    return json.dumps({"format": "NVD_CVE", "version": "2.0", "vulnerabilities": records})


GATEWAY = "o:tp-link:tl-gw100_firmware"
RECORDS = [
    nvd_record(1009, "A stack overflow.", "CWE-787", cpe(GATEWAY, versionEndExcluding="1.10")),
    nvd_record(1005, "<script>alert(1)</script>\x1b[2J", "CWE-79", cpe(f"{GATEWAY}:1.2")),
    nvd_record(1007, "In TP-Link TL-GW100N.", "CWE-79", cpe("o:tp-link:tl-gw100n_firmware")),
    nvd_record(1003, "A command injection in TP-Link TL GW100 devices.", "NVD-CWE-noinfo"),
    nvd_record(1004, "A flaw in the TP-Link TL-GW100-X.", "CWE-79"),
    nvd_record(
        1006,
        "The system's shell can be reached.",
        "CWE-78",
        cpe("o:tp-link:gateos", versionStartIncluding="1.0", versionEndIncluding="2.0"),
        cpe("h:tp-link:tl-gw100:-", vulnerable=False),
    ),
    nvd_record(1008, "A server's flaw.", "CWE-787", cpe("a:thttp:thttpd", versionEndExcluding="3")),
]

EXPLOITED = """cveID,vendorProject,product,dateAdded,shortDescription,requiredAction,cwes
CVE-2020-1005,TP-Link,Multiple Routers,2022-03-04,"A flaw, used.",Apply updates.,"CWE-79, CWE-20"
"""

CWE_XML = """<?xml version="1.0" encoding="UTF-8"?>
<Weakness_Catalog xmlns="http://cwe.mitre.org/cwe-7" xmlns:xhtml="http://www.w3.org/1999/xhtml"
  Name="CWE" Version="4.0" Date="2024-02-29"><Weaknesses>{}</Weaknesses>
<Categories><Category ID="264" Name="Permissions"/></Categories>
<Views><View ID="1003" Name="Simplified"><Members>
<Has_Member CWE_ID="74" View_ID="1003"/><Has_Member CWE_ID="119" View_ID="1003"/>
</Members></View></Views></Weakness_Catalog>"""

WEAKNESS_XML = """<Weakness ID="{0}" Name="{1}" Status="Stable"><Description>{1}.</Description>
<Related_Weaknesses>{2}</Related_Weaknesses><Potential_Mitigations><Mitigation>
<Phase>Operation</Phase><Description><xhtml:p>Guard against</xhtml:p><xhtml:p>number {0}.</xhtml:p>
</Description></Mitigation></Potential_Mitigations></Weakness>"""

WEAKNESSES = [  # id, name, parent, and the views in which it is that one's child
    (707, "Improper Neutralization", 0, ()),
    (74, "Injection", 707, (1000,)),
    (79, "Web Page Generation ('Cross-site Scripting')", 74, (1000, 1003)),
    (78, "OS Command Injection", 74, (1000, 1003)),
    (664, "Improper Control of a Resource", 0, ()),
    (119, "Memory Buffer", 664, (1000,)),
    (787, "Out-of-bounds Write", 119, (1000, 1003)),
    (121, "Stack-based Buffer Overflow", 787, (1000,)),
]

CAPEC_XML = """<Attack_Pattern_Catalog xmlns="http://capec.mitre.org/capec-3" Date="2023-01-24">
<Attack_Patterns><Attack_Pattern ID="100" Name="Overflow Buffers" Status="Draft">
<Typical_Severity>Very High</Typical_Severity>
<Mitigations><Mitigation>Check bounds.</Mitigation></Mitigations>
<Related_Weaknesses><Related_Weakness CWE_ID="119"/></Related_Weaknesses>
</Attack_Pattern></Attack_Patterns>
<Categories><Category ID="118" Name="Not a CWE"/></Categories></Attack_Pattern_Catalog>"""


def cwe_xml() -> str:
    link = '<Related_Weakness Nature="ChildOf" CWE_ID="{}" View_ID="{}" Ordinal="Primary"/>'
    return CWE_XML.format(
        "".join(
            WEAKNESS_XML.format(number, name, "".join(link.format(parent, v) for v in views))
            for number, name, parent, views in WEAKNESSES
        )
    )


def write_sources(folder: Path) -> Path:
    folder.mkdir()
    (folder / "nvd.json").write_text(nvd_page(*RECORDS))
    (folder / "kev.csv").write_text(EXPLOITED)
    (folder / "cwe.xml").write_text(cwe_xml())
    (folder / "capec.xml").write_text(CAPEC_XML)
    return folder


PHRASES = {
    "CWE-79": ["inject web script", "stored markup in a page", "reflected script"],
    "CWE-78": ["shell metacharacters", "command injection", "run system commands"],
    "CWE-121": ["stack overflow", "long string overruns a buffer", "writes past the buffer"],
}
FILLER = ["the", "device", "remote", "user", "before", "panel", "service", "request", "field"]


def labelled_texts(count: int, seed: int = 1, labels: int = 1) -> list[dict[str, str]]:
    """Each text has a phrase for each of its labels, among words that say nothing."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        chosen = chance.sample(sorted(PHRASES), chance.randint(1, labels))
        words = chance.choices(FILLER, k=5) + [chance.choice(PHRASES[cwe]) for cwe in chosen]
        chance.shuffle(words)
        rows.append({"cwe": ";".join(chosen), "description": " ".join(words)})
    return rows


ATTACKS = {  # for each class of attack, the pillars that invite it
    "Information Gathering": (284, 693),
    "Social Engineering": (284, 693),
    "Injection": (284, 707),
    "State Attack": (693,),
    "Function Abuse": (693, 707),
    "Brute Force": (693,),
    "Illegal Access": (284, 664, 693),
    "Data Manipulation": (284, 693, 707),
}


def attacked_devices(count: int, seed: int = 1) -> str:
    """A table for `ferrule attack train`."""
    chance = random.Random(seed)
    lines = [",".join(["brand", "type", "price", "cwe", *ATTACKS])]
    for _ in range(count):
        brand, kind, price = (chance.randrange(most) for most in (40, 15, 500))
        pillar = chance.choice((284, 664, 693, 707))
        labels = ",".join(str(int(pillar in pillars)) for pillars in ATTACKS.values())
        lines.append(f"brand{brand},type{kind},{price},CWE-{pillar},{labels}")
    return "\n".join([*lines, ""])
