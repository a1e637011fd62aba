// Chats through the proxy with the AI SDK, and prints the answers.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { generateText, stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';

const [baseURL, apiKey, ...turns] = process.argv.slice(2);
const headers = { 'X-Memory-User': 'vercel' };
const model = createOpenAICompatible({ name: 'jevmemory', baseURL, apiKey, headers })('loopback-chat');
const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: async ({ city }) => `Dry in ${city}.` });

const whole = await generateText({ model, prompt: turns[0] });
const streamed = streamText({ model, prompt: turns[1], tools: { weather }, stopWhen: stepCountIs(2) });
console.log(JSON.stringify([whole.text, await streamed.text]));
