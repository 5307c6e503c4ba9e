// Published test vectors for RFC 8785, RFC 6962 and C2SP signed notes.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { canonicalJson } from "../../src/log/json.ts";
import { parsePublicKey } from "../../src/log/keys.ts";
import { leafHash, verifyConsistency, verifyInclusion } from "../../src/log/merkle.ts";
import { openNote } from "../../src/log/note.ts";
import { consistencyRanges, inclusionRanges, Tree } from "../../src/log/tree.ts";

export function vectorChecks(folder: string): { name: string; error?: string }[] {
  const read = (path) => readFileSync(join(folder, "vectors", path), "utf8");
  const merkle = (name) => JSON.parse(read(`merkle-rfc6962/${name}.json`));
  const bytes = (text) => Buffer.from(text ?? "", "base64");
  const results = [];
  const check = (name, body) => {
    try {
      body();
      results.push({ name });
    } catch (error) {
      results.push({ name, error: error.message });
    }
  };

  for (const name of readdirSync(join(folder, "vectors/jcs/input"))) {
    check(`JCS ${name}`, () =>
      assert.equal(
        canonicalJson(JSON.parse(read(`jcs/input/${name}`))),
        read(`jcs/output/${name}`),
      ),
    );
  }

  const { leaves, roots } = merkle("roots");
  const treeOf = (size) => {
    const tree = new Tree();
    for (const leaf of leaves.slice(0, size)) tree.append(leafHash(Buffer.from(leaf, "hex")));
    return tree;
  };
  const build = (size, ranges) => ranges.map((range) => treeOf(size).hash(range));
  for (const [size, root] of roots.entries()) {
    check(`root of ${size}`, () => assert.equal(treeOf(size).root().toString("hex"), root));
  }
  for (const { name, leafIdx, treeSize, root, leafHash: leaf, proof, wantErr } of merkle(
    "inclusion",
  )) {
    check(`inclusion ${name}`, () => {
      const path = (proof ?? []).map(bytes);
      assert.equal(
        verifyInclusion(bytes(leaf), leafIdx, { size: treeSize, root: bytes(root) }, path),
        !wantErr,
      );
      if (name.endsWith("/happy-path"))
        assert.deepEqual(build(treeSize, inclusionRanges(leafIdx, treeSize)), path);
    });
  }
  for (const { name, size1, size2, root1, root2, proof, wantErr } of merkle("consistency")) {
    check(`consistency ${name}`, () => {
      const path = (proof ?? []).map(bytes);
      assert.equal(
        verifyConsistency(
          { size: size1, root: bytes(root1) },
          { size: size2, root: bytes(root2) },
          path,
        ),
        !wantErr,
      );
      if (name.endsWith("/happy-path"))
        assert.deepEqual(build(size2, consistencyRanges(size1, size2)), path);
    });
  }

  const note = read("signed-note/example.note");
  const keys = () => [parsePublicKey(read("signed-note/example.vkey"))];
  check("signed note", () =>
    assert.equal(openNote(note, keys()), note.slice(0, note.indexOf("\n\n") + 1)),
  );
  check("changed note", () => assert.throws(() => openNote(`x${note}`, keys()), /does not match/));
  return results;
}
