// Requests to the run. Each one is safe to repeat.

const TRIES = 3;

export const element = (id) => document.getElementById(id);

// The run has answered, and said no. Any other error leaves it unknown whether the request arrived.
export class Refusal extends Error {}

export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (let attempt = 1; ; attempt++) {
    try {
      const reply = await fetch(path, { signal: AbortSignal.timeout(10_000), ...(body && post) });
      if (!reply.ok) throw new Refusal((await reply.json()).detail);
      return await reply.json();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (attempt === TRIES) throw new Error("the run does not answer");
      await new Promise((resolve) => setTimeout(resolve, 200 * attempt));
    }
  }
}
