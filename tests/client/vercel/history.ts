// Appends the tool step that the AI SDK returned, then answers from the context, and prints what the model was sent.
import { generateText, stepCountIs, tool } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { z } from 'zod';

const [url, key] = process.argv.slice(2);
async function post(action: string, body: object) {
  const response = await fetch(`${url}/api/v1/conversations/sdk/${action}`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${key}`, 'Content-Type': 'application/json' },
    body: JSON.stringify({ user_id: 'sdk', ...body }),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};
const reply = (unified: string, ...content: object[]) => ({ content, finishReason: { unified }, usage, warnings: [] });
const call = (toolCallId: string) => ({ type: 'tool-call', toolCallId, toolName: 'weather', input: '{}' });
const done = reply('stop', { type: 'text', text: 'Dry.' });
const calling = reply('tool-calls', { type: 'reasoning', text: 'Look it up.' }, call('a'), call('b'));
const model = new MockLanguageModelV4({ doGenerate: [calling, done, done, done] });
const weather = tool({ inputSchema: z.object({}), execute: async () => ({ sky: 'clear '.repeat(200) }) });

const asked = { role: 'user', content: 'Weather?' } as const;
const first = await generateText({ model, messages: [asked], tools: { weather }, stopWhen: stepCountIs(2) });
await post('messages', { messages: [asked, ...first.responseMessages.slice(0, -1)] });
for (const token_budget of [8000, 400]) {
  const { system, messages } = await post('context', { separate_system: true, token_budget });
  await generateText({ model, instructions: system, messages, tools: { weather } });
}
console.log(JSON.stringify(model.doGenerateCalls.slice(1).map((made) => made.prompt)));
