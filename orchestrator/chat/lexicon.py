"""The words that the rules know, by the role that they play, in English, Korean and Japanese.

Roles are tried in this order on a clause in lower case, and each stretch of text takes the first role that fits.
What no role takes, and is not grammar, is the clause's topic.
"""

import re

# English puts a command first, and Korean and Japanese put it last. Only these forms of a verb are commands, so a
# negation, a question or reported speech that nobody thought of is not one.
_EN_LEAD = (
    r"^(?:(?:please|pls|plz|kindly|just|now|then|also|ok|okay|oh|oops|hey|yes|yeah|actually|sorry|quickly|go ahead"
    r"|(?:can|could|would|will) (?:you|u|we)|(?:would|do) you mind|(?:i|we) (?:want|need|would like)(?: you)? to"
    r"|you (?:can|should|may)|let us|help me|better|maybe) +)*"
)
_KO_ASK = (
    r" ?(?:좀 ?)?(?:버려 ?)?(?:줘요?|줄래요?|주세요|주십시오|주라|주겠(?:어요?|니)|주시겠(?:어요|습니까)|주실래요"
    r"|(?:줄|주실) ?수 ?있\w*|(?:줬|주셨|주)으?면 (?:좋겠|해|합)\w*|주시기 바랍니다|봐요?|봐 ?줘|라"
    r"|요)?(?: (?:좀|제발|빨리|당장))?$"
)
_JA_ASK = (
    r"(?:おいて|しまって)?(?:ください|下さい|くれ|くれる|くれない|くれますか|くれませんか|ちょうだい"
    r"|(?:ほ|欲)しい(?:ん?です)?"
    r"|(?:もら|いただ|頂)(?:[えけ](?:る|ない|ますか|ませんか)|き?たい(?:です)?))?(?:か|かな|でしょうか)?[よね]?$"
)
_KO_CANCEL = r"(?:취소|중지|중단|정지|캔슬|스톱|(?:강제 ?)?종료)"
_JA_CANCEL = r"(?:キャンセル|中止|停止|中断|ストップ|強制終了|取り?消し?|破棄)"
_EN_CANCEL = (
    r"(?:cancel|stop|abort|kill|halt|terminate|scrap|abandon|discontinue|call(?= (?:\w+ ){0,3}off\b)"
    r"|shut(?= (?:\w+ ){0,3}down\b))"
)
_EN_DIAGRAM = r"(?:diagram|flow ?chart|org chart|mind ?map|schematic)"
_EN_PICTURE = rf"(?:{_EN_DIAGRAM}|chart|image|drawing|picture|svg|graph)"
_KO_PICTURE = r"(?:다이어그램|순서도|흐름도|구성도|구조도|조직도|관계도|플로우? ?차트|도표|차트|그림)"
_JA_PICTURE = r"(?:ダイアグラム|フローチャート|チャート|(?:フロー|シーケンス|構成|流れ)?(?<![地意合])図(?![書鑑]))"
_EN_JOB = r"(?:job|task|request)"
_JA_JOB = r"(?:ジョブ|タスク|作業|処理|依頼|リクエスト)"
_KO_PARTICLE = r"(?:들?(?:은|는|이|가|을|를|도|만|의|에서|에|으로|로|이랑|랑|하고|과|와|부터|까지|요)?)"

ORDINALS = {
    1: (r"first|1st|oldest", r"첫 ?(?:번째|째)?|처음\w*", r"最初|一番目|[一ひ]と?つ目"),
    2: (r"second|2nd", r"두 ?번째|둘째", r"二番目|二つ目"),
    3: (r"third|3rd", r"세 ?번째|셋째", r"三番目|三つ目"),
    4: (r"fourth|4th", r"네 ?번째|넷째", r"四番目|四つ目"),
    5: (r"fifth|5th", r"다섯 ?번?째", r"五番目|五つ目"),
    6: (r"sixth|6th", r"여섯 ?번?째", r"六番目|六つ目"),
    7: (r"seventh|7th", r"일곱 ?번?째", r"七番目|七つ目"),
    8: (r"eighth|8th", r"여덟 ?번?째", r"八番目|八つ目"),
    9: (r"ninth|9th", r"아홉 ?번?째", r"九番目|九つ目"),
    10: (r"tenth|10th", r"열 ?번?째", r"十番目"),
}

_ROLES: dict[str, tuple[str, str, str]] = {
    "social": (
        r"^(?:hi|hello|hey|yo|good (?:morning|afternoon|evening|night|job|work)|(?:great|nice) (?:job|work)|well done"
        r"|bye|goodbye|help|who are you|how are you|what can you do)(?: there| me)?$|thank you|thanks|thx|cheers",
        r"안녕\w*|고마워\w*|고맙\w*|감사(?:합|해|드)\w*|수고\w*|반가\w*|^도움말$|^도와 ?줘요?$|뭘? ?할 수 있어요?$",
        r"こんにちは|こんばんは|おはよう\w*|ありがとう?(?:ございま(?:す|した))?|お疲れ様?|^ヘルプ$|何ができ\w*",
    ),
    "excuse": (
        r"changed my mind|(?:by|a|my) (?:mistake|accident|bad)|(?:taking|takes) (?:way )?(?:forever|ages)"
        r"|too (?:long|slow)|on second thoughts?|wrong(?: (?!job|task|one|diagram)\w+)?|no rush"
        r"|if you (?:can|could|would|do not mind)|if possible",
        r"잘못 ?(?:보[냈내]|입력|눌|시[켰켜]|말|썼|했|요청)\w*|실수\w*|마음이 바뀌\w*|너무 (?:오래 걸|느[리려])\w*"
        r"|죄송\w*|미안\w*|가능하면|괜찮으시?다?면",
        r"間違[えいっ]\w??[たて]|気が変わ\w??[たり]|時間が?かかりすぎ|遅すぎ|すみません|すいません|ごめん"
        r"|申し訳(?:ない|ありません)|できれば|よければ",
    ),
    "unwanted": (
        r"(?:do not|no longer) (?:need|want)(?! (?:you )?to\b)(?= (?:it|that|this|the|my)\b)|(?:not|no longer) needed"
        r"|(?:want|need|like|get|have)(?= (?:it|that|this|the|my) (?:\w+ ){0,3}(?:cancell?ed|stopped|killed)$)"
        r"|(?:should|can|needs? to|must) be (?:cancell?ed|stopped|killed|aborted)$"
        rf"|{_EN_LEAD}make(?= \w+ stop$)"
        rf"|{_EN_LEAD}(?:forget(?: about)?|drop|delete|remove|discard|undo|skip|ditch|nix|get rid of|pull the plug on"
        rf"|end"
        rf"|quit)(?= (?:it|that|this|the|my)\b)",
        r"필요 ?없\w*|없애\w*|(?:지워|삭제해|철회해|꺼) ?[줘주]\w*|관[둬두]\w*|없던 [걸일]로|안 해도 (?:돼|되|됩)\w*",
        r"[な無]しで|[な無]しにして|(?:削除|撤回)して|消して|[い要]らな(?:い|くな)|不要|必要(?:ない|ありません|なくな)",
    ),
    "retract": (
        r"never ?mind|nvm|(?:just )?kidding|scratch that|^wait$|hold on",
        r"농담\w*|^됐어요?$|잠깐만?",
        r"冗談|待って",
    ),
    "draw": (
        rf"{_EN_LEAD}(?:(?:re)?draw(?! (?:up|(?:a |some |any )?conclusion|a card|lots))|sketch|visuali[sz]e|map out"
        r"|(?:diagram|flow ?chart|chart|graph|illustrate)(?= (?:the|a|an|how|our|my|this|these|out|what)\b))"
        r"|^(?!(?:what(?! about)|why|when|how(?! about)|who|is|are|explain|describe|define|tell"
        r"|do not)\b)(?=.*\b(?:an?|another|new) "
        rf"(?:[\w-]+ ){{0,3}}{_EN_DIAGRAM}\b)\w+"
        rf"|{_EN_LEAD}(?:make|create|generate|build|produce)(?= (?:[\w-]+ ){{0,5}}{_EN_DIAGRAM}\b)"
        r"|^(?:(?!the |my |that )\w+ )?(?:diagram|flow ?chart)(?= (?:of|for|showing)\b)",
        rf"(?:그려|그리기|(?:도식|시각)화 ?(?:해|부탁\w*)?"
        rf"|{_KO_PICTURE}(?:으로|\w)? ?(?:좀 |하나 )?(?:만들어|(?:작성|생성|표현|정리) ?해?"
        rf"|부탁\w*|필요해)"
        rf"|{_KO_PICTURE}으?로 ?(?:보여|나타내|바꿔)){_KO_ASK}",
        rf"(?:描いて|(?:図解|図示|図式化|可視化|作図|描画)(?:して)?"
        rf"|{_JA_PICTURE}(?:[にで](?:して|まとめて|示して|表して|見せて)"
        rf"|[をにで]?(?:作って|作成(?:して)?|生成(?:して)?|書いて|かいて|お願い\w*)|が(?:ほ|欲)しい\w*)){_JA_ASK}",
    ),
    "cancel": (
        rf"{_EN_LEAD}{_EN_CANCEL}|^(?:would|do) you mind (?:cancell?ing|stopping|aborting|killing)",
        rf"(?:{_KO_CANCEL}[을를]? ?(?:좀 ?)?(?:해|시켜|하세요|하자|할게요?|할래요?|했으면 좋겠\w*"
        rf"|하고 싶(?:어요?|습니다|은데요?)"
        rf"|부탁\w*|요청|바랍니다)?"
        rf"|(?:그만 )?멈춰|그만 ?(?:해|둬|하자|하세요)?|죽여){_KO_ASK}",
        rf"(?:{_JA_CANCEL}[をで]?(?:して|しといて|しちゃって|しろ|せよ|しよう|したい(?:ん?です)?"
        rf"|お?願い(?:します|いたします|できますか)?)?"
        rf"|取り消(?:して|せ|したい(?:です)?)|(?:止|や|と|取りや)め(?:て|ろ|たい(?:です)?)|打ち切って){_JA_ASK}",
    ),
    "task": (
        rf"{_EN_LEAD}(?:write|draft|compose|explain|describe|define|summari[sz]e|translate|search|research|look up"
        r"|calculate|compute|convert|compare|analy[sz]e|plan|book|send|email|play|rent|navigate|recommend"
        r"|suggest|teach|create|make|generate|build|design|implement|fix|rewrite|name|remind|brainstorm|draw up"
        r"|tell me (?:a|an|how to)|start|schedule)",
        r"(?:써|만들어|보내|틀어|(?:작성|설명|요약|번역|검색|조사|계산|비교|분석|추천|예약|재생|안내|나열|구현"
        r"|제안) ?해?)" + _KO_ASK,
        r"(?:書いて|作って|挙げて|あげて|送って|流して|考えて|訳して"
        r"|(?:作成|説明|解説|要約|翻訳|検索|調査|計算|比較|分析|予約|再生|案内|列挙|実装|提案)して)" + _JA_ASK,
    ),
    "not_by_chat": (
        rf"{_EN_LEAD}(?:retry|re-?run|restart|approve|reject|pause|resume)",
        rf"(?:재시도|재실행|승인|거절|거부|재개) ?해?{_KO_ASK}",
        rf"(?:リトライ|再試行|再実行|承認|却下|再開)(?:して)?{_JA_ASK}",
    ),
    "howto": (
        r"how (?:do|can|would|should|does) (?:i|we|you|one)|how to|what (?:happens|would happen|does(?= .* mean\b))"
        r"|is it (?:possible|safe|ok|okay)|should (?:i|we)|(?:can|could|may) i(?= " + _EN_CANCEL + ")|difference",
        r"방법\w*|(?<=는) ?법\w*|어떻게 (?:해|하)\w*|어떻게(?= 취소)|(?<=\w)려면|차이\w*|뜻\w*|(?<=할)까요?"
        r"|(?<=해)야\w*|(?<=할) 수 있\w*|고민(?: ?중)?\w*",
        r"方法|やり方|仕方|どうやって|どうすれば|とは|違い|意味|べき|[方ほ]う?がいい|できますか$|できる$|[迷悩][っんい]",
    ),
    "condition": (
        r"if|unless|when(?! (?:will|is|does|did))|once|until|after|before|later|tomorrow|tonight|except|other than"
        r"|apart from|besides|in case|otherwise|as (?:soon|long) as|whenever|provided|assuming",
        r"만약\w*|(?<=[하되나으다리이니]면)(?= |$)|나중에|이따가?|내일|빼고|제외\w*|말고|후에|뒤에(?!서)",
        r"もし|たら|なら|れば|場合|[後あ]と?で|明日|以外|除いて|(?<=する)と",
    ),
    "negation": (
        r"(?:do not|never) (?:draw|start|do|make|run)\b.*"
        r"|(?:let|keep|leave) (?:\w+ ){0,3}(?:run|finish|continu|go|work)\w*"
        r"|not|no|nope|never|nothing|none|neither|without|hold off|avoid|refrain|keep|leave",
        r"(?<!\w)(?:마|마세요|마라|말아\w*|안|못|아니\w*|아냐|절대\w*|금지)(?!\w)|(?<=지)(?:마|말)\w*|않\w*"
        r"|안(?=[돼되해할])\w*|그냥 ?[둬두놔]\w*|계속해\w*",
        r"な[いくか]|ません|(?<=[るす])な[よ]?$|せず|ずに|[だダ][めメ]|いいえ|^いや$|禁止|そのまま|続けて",
    ),
    "list": (
        r"list|^ls$|history|overview|rundown|(?<!in the )queue|how many"
        r"|what (?:have|did) (?:i|we) (?:start|submit|ask|run|request|queue)\w*",
        r"목록\w*|리스트\w*|내역\w*|이력\w*|히스토리\w*|대기열\w*|[뭐뭘] ?시켰\w*|몇 ?[개건]\w*",
        r"一覧|リスト(?:アップ)?|履歴|キュー|いくつ|何を(?:頼|依頼|お願い)|何[件個]",
    ),
    "result": (
        r"results?|outputs?|outcome|answer|artifacts?|findings|verdict|(?<=the )summary|conclusion|conclude|response"
        r"|deliverables?"
        r"|(?:end|ended) up with|download|(?<=the )(?:files?|link)"
        r"|(?:come|came) (?:up with|back with|out)"
        r"|turn(?:ed)? out|(?<=how did )(?:\w+ ){1,5}go|what did(?= .*\b(?:say|find|get|produce|return|give|make)\b)"
        r"|produced?|returned",
        r"결과\w*|산출물\w*|결론\w*|출력\w*|답변\w*|(?<!\w)답[은이을]?(?!\w)|다운로드\w*|파일[은을이]?(?!\w)"
        r"|나[왔온]\w*",
        r"結果|アウトプット|結論|成果物?|出力|回答|答え|ダウンロード|ファイル",
    ),
    "status": (
        r"status(?:es)?|state|(?<!in )progress(?:ing)?|updates?|eta|any (?:news|luck|word)|^how (?:is|are)"
        r"|taking so long|ready|stuck|yet|how far(?: along)?"
        r"|how (?:much )?long(?:er)?"
        r"|(?:coming|getting|going|moving) (?:along|on)|check(?:ing)? (?:up |in )?on|happen(?:ed|ing)|phase|stage|stand"
        r"|(?:going|doing|coming|looking)(?= *(?:with\b|so far|now|$))|where (?:are we|is(?= .*\bat$))",
        r"상태\w*|상황\w*|현황\w*|진행(?! ?중)(?:률|도|상황)?\w*|진척\w*|어떻게 ?(?:되|돼|됐)\w*|어디(?:까지|쯤)\w*"
        r"|어때\w*"
        r"|얼마나\w*"
        r"|아직\w*|멀었\w*|언제\w*|잘 ?(?:되|돼)\w*|단계\w*",
        r"ステータス|状[態況]|進捗|進行(?!中)|進み具合|進[んみむ]|どうな[っり]|どう(?:ですか)?$|どこまで"
        r"|ど[のれ][くぐ]らい"
        r"|どんな(?:感じ|具合)|まだ|いつ|順調|様子|段階",
    ),
    "is_canceled": (
        r"cancell?ed|stopped|aborted|killed|terminated"
        rf"|(?:did|have) (?:you|i|it|we|(?:some|any)(?:one|body)|(?:my|the|that|this) {_EN_JOB}) {_EN_CANCEL}",
        rf"{_KO_CANCEL} ?(?:됐|되었|된|했|한)\w*|멈췄\w*|멈춘",
        rf"{_JA_CANCEL}(?:され|した(?![らい])|しました|済み|になっ|でき(?:た|まし))|止ま[っり]",
    ),
    "about_cancel": (
        rf"{_EN_CANCEL}|cancell?(?:ing|ation)|stopping|aborting|killing",
        rf"{_KO_CANCEL}\w*|멈[추춰출]\w*|그만\w*",
        rf"{_JA_CANCEL}|止め|やめ",
    ),
    "is_open": (
        r"running|in progress|in (?:the )?(?:queue|line)|in flight|active|ongoing|underway|pending|queued|waiting"
        r"|unfinished|outstanding|working|processing",
        r"(?:실행|진행|대기|처리|작업|하는) ?중\w*|돌아가\w*|돌고|도는|남[은아았]\w*|하고(?= 있)",
        r"(?:実行|進行|待機|処理|稼働|作業)中|動いて|走って|未完了|残って|待ち",
    ),
    "is_completed": (
        r"done|finish(?:ed)?|completed?|succeed(?:ed)?|successful(?:ly)?|over$|ended|(?:wrapped|wrap) up|go through"
        r"|(?<=did it )work|(?<=did that )work|(?<=been )(?:generated|drawn|created|made)",
        r"끝[나났난날]\w*|완료\w*|완성\w*|성공\w*|(?:다 ?)?됐\w*|다 ?(?:했|되었|그렸)\w*|그려졌\w*",
        r"終わ[っりるら]|完了|完成|成功|終了|(?:でき|出来|描け)(?:た|まし|て|上が)|済[んみ]|うまく[い行]",
    ),
    "is_failed": (
        r"fail(?:ed|ing|ures?)?|errors?|errored|crash(?:ed)?|broken?",
        r"실패\w*|오류\w*|에러\w*",
        r"失敗|エラー",
    ),
    "which": (
        r"which|anything|what(?= (?:else )?(?:(?:is|are|has|have|do) )?(?:(?:you|i|we) (?:got |have )?)?(?:currently "
        r"|still )?(?:[a-z]+(?:ing|ed)|done|active|left|in progress|in the queue)\b)",
        r"(?<!\w)(?:뭐|뭘|무슨|어떤|무엇)\w*",
        r"何|なに|どんな|どの|どれ",
    ),
    "all": (
        r"all|every(?:thing)?|both|them|those|these",
        r"모든|모두|전부|전체|둘 ?다|(?<!\w)다(?!\w)",
        r"すべて|全て|全部|両方|全",
    ),
    "last": (
        r"last|latest|newest|(?:most )?recent(?:ly)?|previous|earlier|current"
        r"|just (?:started|submitted|asked|sent|gave)|from the (?:bottom|end)",
        r"마지막\w*|최근\w*|최신|방금\w*|아까\w*|직전\w*|이전\w*|(?:뒤|끝|밑|아래)에서",
        r"(?:後ろ|下)から|最後|最新|最近|直近|直前|さっき|先ほど|先程|前回|(?<!名)前の|今の",
    ),
    **{f"nth_{place}": words for place, words in ORDINALS.items()},
    "other": (r"other|others|another|rest", r"다른|나머지\w*", r"他の|ほかの|別の|残りの|もう一[つ方]"),
    "jobs": (rf"{_EN_JOB}s|runs|ones|things|diagrams", r"(?:작업|잡|태스크|요청|것)들\w*", r"ジョブたち"),
    "job": (
        rf"{_EN_JOB}|one|thing|agent|(?:(?<=the )|(?<=that )|(?<=this )|(?<=my )|(?<=last )|(?<=latest ))run",
        rf"(?:작업|태스크|요청|에이전트)|(?<!\w)(?:잡|거|것|건|걸|게|일){_KO_PARTICLE}(?!\w)",
        rf"{_JA_JOB}|エージェント|やつ|もの",
    ),
    "picture": (_EN_PICTURE, _KO_PICTURE, _JA_PICTURE),
    "that": (
        r"it|its|that|this",
        rf"(?<!\w)(?:[그이저](?:거|것|걸|건|게)?|해당){_KO_PARTICLE}(?!\w)",
        r"[そこあ][れの]",
    ),
    "mine": (r"my|our|mine", r"(?<!\w)(?:내|제|나의|저의|우리|내가|제가)(?!\w)", r"私|僕|俺|自分"),
    "reported": (r"said|says|wrote|writes|told|typed|replied", r"[라다]고|했대|랬\w*", r"[とて](?:言|書)|だそう"),
    "show": (r"show|see|view|display|open|pull up", r"보여\w*|보고 싶\w*", r"見せて|見たい|表示"),
    "yes": (
        r"yes|yeah|yep|yup|^y$|sure|ok|okay|confirm(?:ed)?|correct|go ahead|(?:^|(?<=yes ))(?:do it|please do)$",
        r"(?<!\w)(?:네|예|응|그래요?|맞아요?|좋아요?|ㅇㅇ)(?!\w)",
        r"^(?:はい|うん|ええ|そうです)|^お願い(?:します)?$",
    ),
}

_EDGE = r"(?<![a-z0-9])(?:{})(?![a-z0-9])"
ROLES = {role: re.compile("|".join((_EDGE.format(en), ko, ja))) for role, (en, ko, ja) in _ROLES.items()}

NAMED_JOB = re.compile(
    rf"\b(?:the|my|that|this|our) (?:\S+ ){{0,6}}?(?:{_EN_JOB}|one|run|agent|query|{_EN_PICTURE})\b"
    r"(?! (?:market|interview|offer|application|description|title|board|search|posting|queue|scheduler|of)s?\b)"
    rf"|(?:작업|태스크|{_KO_PICTURE}){_KO_PARTICLE}(?!\w)|\w (?:거|것|건)(?!\w)"
    rf"|(?:ジョブ|タスク|やつ|{_JA_PICTURE})(?![ァ-ー])"
    r"|\b(?:the|its|any) (?:final |current |latest )?(?:results?|output|status|progress|answer)(?: please| now| yet)?$"
)
"""A phrase such as "the weather job", whose other words describe a job, or a bare "the result", which needs none."""

NUMBERED = re.compile(
    r"(?:^|#|(?<=job )|(?<=number )|(?<=cancel )|(?<=status )|(?<=result )|(?<=status of )|(?<=result of )|(?<=작업 )"
    r"|(?<=ジョブ)|(?<!\d)(?=\d+(?:번|番|つ目)))([1-9][0-9]?)(?:번째?|番目?|つ目|$|(?= (?:please|is|done)\b))"
)
PLAIN = re.compile(
    _EDGE.format(
        "the|i|you|for me|for|of|about|on|with|to|is|are|off|down|id|number|please|pls|now|right|away|immediately|asap"
        "|just|too|also|then|still|currently|quickly|anymore|started|asked|submitted|sent|gave|requested|made|created"
        "|oops|oh|sorry|actually|hey|well|um"
    )
    + r"|(?<!\w)(?:좀|제발|빨리|당장|바로|지금|현재|이제|그냥|그럼|아|하던|시킨|맡긴|돌린|만든|그리던"
    r"|한|(?:요청|시작|실행)한|작성|생성"
    rf"|관련|대한|{_KO_PARTICLE})(?!\w)"
    r"|今すぐ|すぐ|今|至急|やっぱり?|とりあえず|ちょっと|じゃあ|もう|頼んだ|作成|生成|した|について"
    r"|[をはのもがでにる](?![ぁ-ゖ]{2})"
)
"""The only small words that a cancel may have. "Kill me" and "cancel it in a minute" have others."""
BARE = re.compile(
    _EDGE.format("the|of|id|number|please|pls|just")
    + r"|(?<!\w)(?:이?요|으?로요?|입니다|[을를만]|부탁\w*)(?!\w)|です|お願い(?:します)?|[をでの]"
)
"""The only small words beside a choice of what to cancel. "That is all" and "I need the first" have others."""
HEDGE = re.compile(r"\b(?:maybe|perhaps|probably)\b|\nthen\b")
"""In a message with a clause on each line: it is unsure, or something else comes first."""

OFTEN_MISTYPED = ("cancel", "status", "result", "diagram")
CONTRACTIONS = {
    r"\b(?:can'?t|cannot)\b": "can not",
    r"\bwon'?t\b": "will not",
    r"\b(do|does|did|is|are|was|has|have|should|would|could|need|must)n'?t\b": r"\1 not",
    r"\blet'?s\b": "let us",
    r"\b(what|how|where|that|there)'?s\b|\b(it)'s\b": r"\1\2 is",
    r"\bhow'd\b": "how did",
    r"'d like\b": " would like",
    r"\bwanna\b": "want to",
    r"\bas soon as (?:possible|you can)\b": "asap",
    r"'(?:s|m|re|ve|ll|d)\b": "",
}
CLAUSE_END = re.compile(
    r"[,;!?。、…—\n]+|[.:]+(?= |$)| - | (?:and|but|because|since|so(?! far| long| slow))(?= )"
    r"|(?<=[니]까) |(?<=[는은인]데) |(?<=지만) |(?<=[어아해라]서) |(?<=지 말고) |(?<=[いただす]から)"
    r"|(?<=[いたなす]ので)|(?<=けど)|(?<=ですが)|(?<=ないで)(?![ねよくほ下欲お]|$)"
)
QUOTED = re.compile(r"\"[^\"]+\"|“[^”]+”|「[^」]+」|『[^』]+』|`[^`]+`|(?<![a-z])'[^']+'(?![a-z])")
POLITE_QUESTION = re.compile(r"\b(?:can|could|would|will) (?:you|u|we)\b|mind|줄|주[시실겠]|くれ|もら|いただ|頂|お願い")

WORD = re.compile(r"[^\W_ぁ-ゖァ-ー一-鿿가-힣々]+|[ァ-ー]{2,}|[一-鿿々]+|[가-힣]+")
"""Runs of hiragana are left out, as they are nearly all grammar."""
KOREAN_ENDING = re.compile(rf"(?<=\w)(?:에 ?대한|하는|하던|하기|해줘|해|{_KO_PARTICLE})$")
ENGLISH_GRAMMAR = frozenset(
    re.findall(
        r"\w+",
        """a an the i me we us you u your is are was were be been being am do does did has have had will would can
        could shall should may of for to on in at with about from by as up out off there here what how where why when
        who please pls plz kindly just now then also too very really still already currently right away immediately
        asap today anymore any some so far much more again oh oops hey hi hmm um well actually sorry quick quickly
        show tell give gimme get got see view look check know let want need like display fetch open pull bring print
        send share read find say said return ask asked asking start started submitted sent gave made make created
        requested kicked launched drew drawn generated id number go going take left back whole final full ago moment
        minute wondering curious whether taking two three four five ten few couple
        yesterday morning afternoon evening week past available or able chance hand over pass grab retrieve provide
        enumerate down else whatever remind wrote written""",
    )
)
GRAMMAR = re.compile(
    rf"{_KO_PARTICLE}|[야니나냐지어해돼중인한된던줘봐]|[이인예에]\w?[요야가지]|입니\w|좀|제발|빨리|당장|바로|지금\w*"
    rf"|현재|오늘|이제|그냥|그럼|혹시|다시|한번|왜|아|어디\w*|잘"
    r"|(?:보여|뭐라|어떻게|처리|할|시켰|그려[준진]|만들어[준진]|내용|요약|체크|받[고아을]|작성|생성|그리[는고]|요청"
    r"|알려|말해|확인|조회|가져"
    r"|열어|보고|볼|있|없|싶|궁금|부탁|주세"
    r"|주실|주시|줄래|시킨|시켰|맡긴|돌린|돌렸"
    r"|시작|실행|등록|그린|그리던|만든|나왔|나온"
    r"|걸[려리릴]|됐|되[고는었나]|됩|했|하던|하는|해줘|해 ?주|가고|왔|갔|대한|관련)\w*|수|번째?|개|[두세네]|다섯|어제"
    r"|몇|계속|요즘"
    r"|見|内容|作成|生成|受|昨日|本当|一体|全部|教|表示|確認|願|下|今|現在|今日|至急|早|頂|欲|出|知|頼|実行|開始|登録"
    r"|投"
    r"|作|描|件|番目?|中|取得|開|一度|一"
    r"|目|分|来|送|始|チェック"
)
"""Korean and Japanese words that say nothing about which job, or about a new one."""
