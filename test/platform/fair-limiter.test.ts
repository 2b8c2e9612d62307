import { setImmediate as settled } from "node:timers/promises";
import { expect, test } from "vitest";
import { FairLimiter } from "../../src/platform/fairness/fair-limiter.ts";

test("a user at their bound waits, and another does not", async () => {
  const limiter = new FairLimiter({ total: 10, perUser: 4 });
  const release = limiter.tryTake("ada", 3)!;
  expect(limiter.tryTake("ada", 2)).toBeUndefined();
  const waiting = limiter.take("ada", 2);
  expect(limiter.tryTake("ada", 1)).toBeUndefined();
  expect(limiter.tryTake("bob", 6)).toBeDefined();
  release();
  release();
  await waiting;
  expect([limiter.heldBy("ada"), limiter.canTake("ada")]).toEqual([2, true]);
});

test("users take turns, however many requests each has waiting", async () => {
  const limiter = new FairLimiter({ total: 1, perUser: 1 });
  const order: string[] = [];
  await Promise.all([..."aaaaabbc"].map((user) => limiter.run(user, async () => order.push(user))));
  expect(order.join("")).toBe("aabcabaa");
});

test("the user who holds least goes first", async () => {
  const limiter = new FairLimiter({ total: 3, perUser: 3 });
  const [release] = [1, 2, 3].map(() => limiter.tryTake("ada")!);
  const served: string[] = [];
  for (const user of ["ada", "bob"]) void limiter.take(user).then(() => served.push(user));
  release!();
  await settled();
  expect(served).toEqual(["bob"]);
});

test("one who gives up holds nothing, and lets the next through", async () => {
  const limiter = new FairLimiter({ total: 4, perUser: 4 });
  limiter.tryTake("ada", 2);
  const leaving = new AbortController();
  const large = limiter.take("bob", 4, leaving.signal);
  const small = limiter.take("cy", 1);
  expect(limiter.heldBy("cy")).toBe(0);
  leaving.abort(new Error("left"));
  await expect(large).rejects.toThrow("left");
  await small;
  expect([limiter.heldBy("bob"), limiter.canTake("bob")]).toEqual([0, true]);
});

test("what is held for long is never all taken, however many users take all that they can", () => {
  const limiter = new FairLimiter({ total: 300, perUser: 300, keepsReserve: true });
  const users = ["ada", "bob", "cy", "dee"];
  for (const user of users) while (limiter.tryTake(user));
  expect(users.map((user) => limiter.heldBy(user))).toEqual([200, 66, 22, 8]);
  expect(limiter.canTake("eve")).toBe(true);
});
